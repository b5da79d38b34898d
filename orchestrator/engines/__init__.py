"""Engines start the boxes that runs happen in: Docker containers, pods or local folders."""
