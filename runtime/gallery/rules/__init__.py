"""When a person may enter: dates, weekly hours, and the clock that they are read against."""
