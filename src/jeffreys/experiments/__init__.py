"""Online experiments: the lift of each arm over a control, and a prior learnt from past ones."""
