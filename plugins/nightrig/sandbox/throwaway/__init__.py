"""The add-ons on a user's throwaway cluster, from their makers' manifests and images. Nothing here needs Linux."""

from nightrig.sandbox.throwaway.installing import install

__all__ = ["install"]
