"""`Supervised`: linear models and networks, and the compiled passes that train them."""
