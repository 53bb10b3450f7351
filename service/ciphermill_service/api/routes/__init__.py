"""The routes, in a module for each resource. They read a request and call a service."""
