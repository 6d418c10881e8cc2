"""What the protocols share: canonical JSON, arithmetic and the secret screen."""
