"""The figure and the page of `convcalc draw`: the only user of Jinja.

A figure goes from rows (`graph`) over a grid (`lanes`) to places on the page (`bands`, `ushape`).
"""
