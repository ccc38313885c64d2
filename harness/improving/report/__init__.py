"""The report of `improve`: one page, and its tables as CSV."""
