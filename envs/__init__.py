"""Tasks, the batched engine, and its Gymnasium, vector and SB3 interfaces."""
