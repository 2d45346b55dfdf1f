"""The companies in every demo dataset, whatever its size and seed, for the API examples and the docs."""

from typing import TypedDict

STARTUP = "voltwren"  # EV charging. No financial statements; valued by its last round.
COMPETITOR = "ampervale"  # EV charging. Listed; a known competitor of STARTUP.
LISTED = "paylark"  # Payroll software. Listed, with full financials.
PEER = "crewtally"  # Payroll software. Private; a known competitor of LISTED.
BANK = "fennmoor-bank"  # A listed bank, so it is valued without enterprise multiples.
UNRELATED = "cropwhistle"  # Precision agriculture. Dissimilar to all of the above.
EXAMPLE_IDS = (STARTUP, COMPETITOR, LISTED, PEER, BANK, UNRELATED)
COMPETITOR_PAIRS = ((STARTUP, COMPETITOR), (LISTED, PEER))

# Describes a company that is not in the dataset.
DESCRIPTION = "Installs and runs fast chargers for electric vans and trucks at logistics depots."


class CompanyProfile(TypedDict):
    """The descriptive columns of a demo company, from which its financials are generated."""

    id: str
    name: str
    industry: str
    country: str
    founded_year: int
    employees: int
    ownership: str
    description: str


EXAMPLE_PROFILES: list[CompanyProfile] = [
    {
        "id": STARTUP,
        "name": "Voltwren",
        "industry": "EV charging",
        "country": "US",
        "founded_year": 2018,
        "employees": 140,
        "ownership": "private",
        "description": "Voltwren builds fast charging stations for delivery fleets and bus depots. Its "
        "software schedules electric vehicle charging for the hours when electricity is cheapest, and "
        "balances the load across chargers so that depots need no grid upgrade.",
    },
    {
        "id": COMPETITOR,
        "name": "Ampervale",
        "industry": "EV charging",
        "country": "NL",
        "founded_year": 2011,
        "employees": 1250,
        "ownership": "public",
        "description": "Ampervale runs a network of fast electric vehicle chargers for delivery fleets and "
        "motorway service areas. It handles permits and installation, monitors charger uptime remotely "
        "and bills drivers by the kilowatt-hour.",
    },
    {
        "id": LISTED,
        "name": "Paylark",
        "industry": "Payroll software",
        "country": "US",
        "founded_year": 2008,
        "employees": 2400,
        "ownership": "public",
        "description": "Paylark sells cloud payroll software to small businesses and their accountants. It "
        "calculates wages, files payroll taxes automatically and pays employees by direct deposit, and "
        "manages pensions, health benefits and paid leave in the same place.",
    },
    {
        "id": PEER,
        "name": "Crewtally",
        "industry": "Payroll software",
        "country": "GB",
        "founded_year": 2017,
        "employees": 210,
        "ownership": "private",
        "description": "Crewtally is a payroll and HR system for small businesses with hourly workers. It "
        "turns timesheets into payslips, files payroll taxes and onboards new hires with digital contracts.",
    },
    {
        "id": BANK,
        "name": "Fennmoor Bank",
        "industry": "Regional banks",
        "country": "US",
        "founded_year": 1952,
        "employees": 1800,
        "ownership": "public",
        "description": "Fennmoor Bank provides retail and commercial banking to households and local "
        "businesses. It takes deposits through 96 branches, writes residential mortgages and lends against "
        "commercial real estate.",
    },
    {
        "id": UNRELATED,
        "name": "Cropwhistle",
        "industry": "Precision agriculture",
        "country": "AU",
        "founded_year": 2019,
        "employees": 45,
        "ownership": "private",
        "description": "Cropwhistle flies crop-scouting drones for grain farmers. Its field maps spot pests "
        "and disease before they spread, show where fertiliser is needed and forecast the harvest.",
    },
]
