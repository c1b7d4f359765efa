"""The pages where staff read, export and erase what is kept."""
