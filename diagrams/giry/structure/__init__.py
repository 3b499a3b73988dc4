"""What follows from the axioms alone: normal forms, equality and rewriting."""
