"""The gallery as the page reads and changes it: people, hours and history."""
