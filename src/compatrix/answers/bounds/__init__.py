"""Are the bounds that a project declares on its dependencies true?"""
