"""Records on their way to an MQTT broker."""
