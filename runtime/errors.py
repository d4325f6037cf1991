"""Every error that a caller can cause. Each message is one line that names the cause."""


class SealmatchError(Exception):
    """The base of all of them."""


class InputError(SealmatchError, ValueError):
    """A file, page, array or name cannot be used."""


class RefusedError(InputError):
    """The impression would make the gallery unsafe. Enrolling with `force` overrides this."""


class GalleryError(SealmatchError):
    """The gallery cannot be opened or changed as asked."""


class NotEnrolledError(GalleryError):
    """The gallery has no seal of that name."""


class NameTakenError(GalleryError):
    """The name already stands for other images."""


class ModelError(SealmatchError):
    """The model bundle is missing, damaged or of another format."""


class DeviceError(SealmatchError):
    """The device that was asked for is not usable."""


def cause_of(error: OSError) -> str:
    """The system's reason, without the number and path, to follow a file's name."""
    return (error.strerror or str(error)).lower()
