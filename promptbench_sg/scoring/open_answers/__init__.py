"""Reading replies that choose no single label: phrases, numbers, formulas and sets of labels.

None of these readers sees the gold.
"""
