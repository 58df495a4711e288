"""What a program stores: its weights, their users and their names."""
