"""What the protocols share: canonical JSON, arithmetic, field checks and the secret screen."""
