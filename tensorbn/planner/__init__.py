"""From scopes to a program: relevance, order, junction tree, lazy messages and cutsets."""
