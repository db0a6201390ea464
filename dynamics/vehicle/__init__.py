"""Vehicle parameters, vehicle files and data sheets.

Imports run fields, chassis < parameters < data_sheet < specification, writer < vehicle < loader. The modules
below `vehicle` work on `VehicleParameters`, so the methods of `Vehicle` can call them.
"""

from .loader import list_built_in_vehicles, load_vehicle
from .vehicle import Vehicle, VehicleLike

__all__ = ["Vehicle", "VehicleLike", "list_built_in_vehicles", "load_vehicle"]
