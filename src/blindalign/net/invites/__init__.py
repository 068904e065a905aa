"""Invites, which tell a guest where its host is and let each recognise the other."""
