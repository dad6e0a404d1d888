import os

from nessie.guest import trees


def test_removing_a_tree_takes_any_depth_and_follows_no_link(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "kept").touch()
    (tmp_path / "tree").mkdir()
    folder = os.open(tmp_path / "tree", os.O_RDONLY)
    for _ in range(1200):
        os.mkdir("level", dir_fd=folder)
        os.symlink(tmp_path / "outside", "link", dir_fd=folder)
        above, folder = folder, os.open("level", os.O_RDONLY, dir_fd=folder)
        os.fchmod(above, 0)
        os.close(above)
    os.close(folder)
    trees.remove(str(tmp_path / "tree"))
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["kept", "outside"]
