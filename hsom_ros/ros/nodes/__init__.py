"""The nodes that talk to users' topics. A graph's own module says which runs each stage."""
