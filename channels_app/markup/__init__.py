from channels_app.markup.part import Part

__all__ = ["Part"]
