"""The digit application: data sets, recipes, training and the command line."""
