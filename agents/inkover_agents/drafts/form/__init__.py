"""The visual builder's form. It is drawn from the draft each time, and each control writes only its own place.

So a definition is never taken apart and put together again, and what nobody touches stays as it was.
"""
