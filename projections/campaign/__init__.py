"""Cell results, paired effects and the campaign report."""
