"""What every other part builds on: steps, events, messages, places and the rule for sameness."""
