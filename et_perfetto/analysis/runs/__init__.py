"""A dump's runs and clocks, and how they match a program and a record."""
