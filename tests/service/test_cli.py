def test_a_fresh_home_needs_no_migrate_and_no_user(service):
    (service.folder / "in.csv").write_text("name\nZoë\n", encoding="utf-8")
    assert service.run("import_table", "in.csv", "--name", "people").stdout == "Imported 1 record as people.\n"
    assert service.run("export_table", "people", PYTHONIOENCODING="ascii").stdout == "name\nZoë\n"


def test_another_database_is_not_migrated_unasked(service):
    result = service.run("export_table", "people", DATABASE_URL=f"sqlite:///{service.folder}/other.sqlite3")
    assert result.stderr == "CommandError: The database is not up to date. Run the migrate command first.\n"
