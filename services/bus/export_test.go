package bus

// Storeless returns the configuration with which a bus runs while its disk takes no write.
func Storeless(cfg Config) Config {
	cfg.storeless = "the disk is full"
	return cfg
}
