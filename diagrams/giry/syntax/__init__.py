"""From source text to diagrams and claims, and back."""
