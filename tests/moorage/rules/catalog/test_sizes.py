from decimal import Decimal

import pytest

from moorage.rules.catalog.aws_names import hardware_of
from moorage.rules.catalog.files import read_file
from moorage.rules.catalog.rows import Place, Row
from moorage.rules.catalog.sheet import read_sheet
from tests.moorage.rules.catalog.price_lists import DATA, catalog_of, needs_data, read_json, size_of


def described(**fields):
    entry = {"InstanceType": "a", "VCpuInfo": {"DefaultVCpus": 2}} | fields
    return read_json({"InstanceTypes": [entry]}).rows[Place("a")]


def test_describe_instance_types_gives_the_size():
    row = described(
        MemoryInfo={"SizeInMiB": 3840},
        ProcessorInfo={"SupportedArchitectures": ["i386", "x86_64"]},
        NetworkInfo={"MaximumNetworkInterfaces": 3, "Ipv4AddressesPerInterface": 10},
    )
    assert (*size_of(row), row.max_pods) == (2, Decimal("3.75"), 0, "amd64", 29)


def test_a_mac_has_no_architecture():
    assert described(ProcessorInfo={"SupportedArchitectures": ["arm64_mac"]}).architecture is None


@pytest.mark.parametrize(
    ("maker", "listed", "gpus"), [("NVIDIA", 4, 4), ("NVIDIA", 0, 0), ("AMD", 1, 0)]
)
def test_only_whole_nvidia_gpus_count(maker, listed, gpus):
    assert described(GpuInfo={"Gpus": [{"Manufacturer": maker, "Count": listed}]}).gpus == gpus


def test_the_pod_limit_counts_only_the_default_network_card():
    cards = [{"NetworkCardIndex": at, "MaximumNetworkInterfaces": n} for at, n in enumerate((8, 2))]
    network = {"MaximumNetworkInterfaces": 10, "Ipv4AddressesPerInterface": 50}
    network |= {"NetworkCards": cards, "DefaultNetworkCardIndex": 1}
    assert described(NetworkInfo=network).max_pods == 100


@pytest.mark.parametrize(
    ("name", "gpus", "architecture"),
    [
        ("m7i-flex.large", 0, "amd64"),
        ("u-6tb1.metal", 0, "amd64"),
        ("a1.large", 0, "arm64"),
        ("im4gn.large", 0, "arm64"),
        ("g5g.xlarge", None, "arm64"),
        ("g4dn.xlarge", None, "amd64"),
        ("g4ad.xlarge", 0, "amd64"),
        ("p6e-gb200.36xlarge", None, None),
        ("mac2-m2.metal", 0, None),
    ],
)
def test_what_an_aws_name_settles(name, gpus, architecture):
    assert hardware_of(name) == Row(gpus=gpus, architecture=architecture)


def test_the_advisor_gives_sizes_but_puts_a_type_only_in_its_own_regions():
    sizes = {name: {"cores": 2, "ram_gb": 8.0} for name in ("m6g.large", "m5.large")}
    advice = {"r": {"Linux": {"m6g.large": {"r": 1, "s": 50}}}}
    catalog = catalog_of(read_json({"instance_types": sizes, "spot_advisor": advice}))
    assert size_of(catalog.lookup("m6g.large", "r")) == (2, 8, 0, "arm64")
    assert size_of(catalog.lookup("m5.large", "r")) == (2, 8, 0, "amd64")
    assert list(catalog.in_region("r")) == ["m6g.large"]
    assert catalog.places("r") == [Place("m6g.large", "r")]


@needs_data
def test_names_agree_with_aws_on_every_real_type():
    rows = read_file((DATA / "aws" / "describe-instance-types.json").read_bytes()).rows
    assert [rows[Place(name)].max_pods for name in ("m5.large", "p5.48xlarge")] == [29, 100]
    assert [at for at, row in rows.items() if row.under(hardware_of(at.instance_type)) != row] == []


def test_a_sheet_gives_sizes_with_units():
    text = "Instance Type,vCPU,Memory (GiB),GPUs,Arch,Max pods\na,4 vCPUs,15.25 GiB,1.0,x86_64,58"
    file = read_sheet(text)
    row = file.rows[Place("a")]
    assert (*size_of(row), row.max_pods, file.warnings) == (4, 15.25, 1, "amd64", 58, ())


@pytest.mark.parametrize(
    ("header", "first", "second", "warning"),
    [
        ("vCPUs", "2 for a 4h burst", "shared", "line 2: vcpus '2 for a 4h burst' is not a number"),
        ("GPUs", "1 x T4", "0.5", "ignored 2 cells of that column"),
        ("Architecture", "Intel", "", "is neither amd64 nor arm64"),
        ("Memory (GiB)", "8192 MiB", "-1", "is not a number"),
        ("Memory", "8192", "8192", "ignored the column 'Memory'; to import it, name it memory_gib"),
        ("GPU", "T4", "T4", "ignored the column 'GPU'"),
        ("vCPUs", "2", "4", "ignored vcpus where rows disagree, as for a"),
        ("vCPUs,vcpus", "2,2", "2,2", "has the column vcpus twice"),
    ],
)
def test_a_bad_size_is_only_a_warning(header, first, second, warning):
    file = read_sheet(f"instance_type,on_demand_price,{header}\na,1,{first}\na,1,{second}")
    assert file.rows == {Place("a"): Row(on_demand_price=1)}
    assert warning in file.warnings[0]


def test_a_size_does_not_change_how_a_price_is_read():
    row = read_sheet("instance_type;on_demand_price;memory_gib\na;1,536;0.5").rows[Place("a")]
    assert (row.on_demand_price, row.memory_gib) == (Decimal("1.536"), Decimal("0.5"))
