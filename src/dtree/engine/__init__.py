"""The compiled core: presorts columns, grows trees and walks them, with the GIL released."""
