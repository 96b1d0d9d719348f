"""Files: what is read from users, and what is stored for them."""
