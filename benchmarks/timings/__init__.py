"""Wall time and peak memory of every command and Python call, on small and large inputs."""
