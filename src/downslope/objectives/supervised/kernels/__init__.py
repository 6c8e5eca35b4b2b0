"""The compiled passes of `Supervised`: gather, forward, loss, backward."""
