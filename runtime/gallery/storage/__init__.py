"""Where the records lie: SQLite or PostgreSQL, the local copy of a server, and the guard on rollbacks."""
