"""An archive to groups of one design: collect the stamps, sort them into dies, link the dies, write the folder."""
