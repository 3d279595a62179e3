def test_a_file_is_one_cell_or_is_added_to_every_cell(index, project, publish):
    publish(v1="good", v2="bad")
    index.add("low", "1")
    index.add("low", "2")
    project.write("requirements.txt", "lib==2\nlow<2\nwinonly==1; os_name == 'nt'\n")
    row = project.run("case.py", "--with", "-r requirements.txt", status=1).one(case="case")
    assert (row["outcome"], row["packages"]) == ("fail", {"lib": "2", "low": "1"})
    project.write("matrix.yaml", "axes: {low: [1, 2], gone: [1]}\ncases: case.py")
    row = project.run("--env", "requirements.txt", "--axis", "lib=1").one(case="case")
    assert (row["outcome"], row["packages"]) == ("pass", {"lib": "1", "low": "1"})
    assert "no such file" in project.cli("run", "--with", "lost.txt", status=2).stderr
