"""The default model: n-gram weights that all domains share, plus private ones for each domain.

An *expert* is one linear classifier, such as naive Bayes. Each is fitted to all the rows (shared)
and to each domain's (private). Cross-validation then learns a `Blend`: how much each expert
counts. The experts added up by those weights are a `Blended`, and packed for serving, a `Linear`.

A *slot* is a domain's place in the model, from 1. Slot 0 is for any domain that it does not know.
A *block* is one kind of feature: the n-grams, or an encoder's vector.

Start at `fit.py`.
"""
