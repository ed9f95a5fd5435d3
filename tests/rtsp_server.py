"""GStreamer's RTSP server on loopback, relaying the MJPEG address that it is given. For Debian's Python."""

import sys

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtspServer  # noqa: E402

Gst.init(None)
factory = GstRtspServer.RTSPMediaFactory()
factory.set_launch(
    f"( souphttpsrc location={sys.argv[1]} is-live=true do-timestamp=true ! multipartdemux ! jpegdec "
    "! jpegenc quality=95 ! rtpjpegpay name=pay0 )"
)
server = GstRtspServer.RTSPServer(address="127.0.0.1", service="0")
server.get_mount_points().add_factory("/door", factory)
server.attach(None)
print(f"rtsp://127.0.0.1:{server.get_bound_port()}/door", flush=True)
GLib.MainLoop().run()
