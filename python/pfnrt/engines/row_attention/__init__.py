"""What the engines written in Python know of the network with one token a row."""
