fn main() {
    pyo3_build_config::add_extension_module_link_args(); // macOS finds Python's symbols only at load time
}
