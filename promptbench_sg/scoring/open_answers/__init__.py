"""Reading replies that choose no single label: phrases, exact numbers and sets of labels.

None of these readers sees the gold.
"""
