"""The messages and arithmetic of training by column, over plain matrices and a Channel."""
