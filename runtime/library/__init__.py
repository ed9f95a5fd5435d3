"""Palm recognition for programs: `Palms` and its results."""
