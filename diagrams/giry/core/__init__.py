"""What everything else speaks of: types, values, laws, programs, diagrams and claims."""
