"""What is kept about a customer."""
