"""The scenarios that come with fastcritic."""
