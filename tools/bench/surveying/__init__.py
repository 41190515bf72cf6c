"""Times rowjit on calls that are drawn from a seed. survey.py is the command."""
