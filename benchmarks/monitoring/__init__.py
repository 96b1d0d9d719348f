"""`monitor`: its speed on made-up files, and what it finds in public data."""
