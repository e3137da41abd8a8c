"""Plans and trains the student, and measures how closely it follows its teacher."""
