"""`train.py --fine-tune`: the paper's model on a tuned encoder, joined with the n-gram model."""
