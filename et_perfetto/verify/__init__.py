"""Follows bytes through a program, to find where its memory plan makes it compute wrongly.

It imports only model/, so that it shares no reasoning with the lifetimes or the packer that it judges.
"""
