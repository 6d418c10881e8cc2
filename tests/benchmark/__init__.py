"""The benchmark: ``make bench``. Its tasks and scores are synthetic.

``docs/performance.md`` has the figures. On that page's machine, processor time was shared so:

                                               Paired audit  Audit of systems  One append
    Ed25519                                         21%            32%             5%
    Making or parsing the event                     19%            14%            21%
    Rules, chains and state                         40%            21%            26%
    Database, tree, attachments and the rest        20%            33%            48%
"""
