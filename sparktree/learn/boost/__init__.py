"""Gradient boosting: small trees, each of which corrects the ones before it.

The trees grow on the driver, from a bounded sample of the rows. The workers only draw that sample:

1. `pools` makes a few passes over the table. Each scores the rows with the trees so far, and brings back a
   pool in which the rows with the largest errors are the likeliest.
2. `fit` runs the rounds on samples of the pool, and stops when the loss on the validation rows stops falling.
3. `round` grows one round's tree with the same builder as any other tree, and gives its leaves their values.

Nothing is kept on the workers between passes, so a lost executor loses nothing but its cached rows.
"""
