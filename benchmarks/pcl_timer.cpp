// Runs PCL's OrganizedEdgeBase at its defaults on one frame.
//
//     pcl_timer WIDTH HEIGHT DEPTH MASK
//
// DEPTH holds float32 metres with NaN for no reading. MASK gets one byte a pixel, 1 on occluding edges.
// The median time in milliseconds is printed.
#include <pcl/features/organized_edge_detection.h>
#include <pcl/point_types.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>

int main(int argc, char** argv) {
    if (argc != 5) return 2;
    using Detector = pcl::OrganizedEdgeBase<pcl::PointXYZ, pcl::Label>;
    auto cloud = pcl::make_shared<pcl::PointCloud<pcl::PointXYZ>>(std::stoi(argv[1]), std::stoi(argv[2]));
    std::ifstream depth(argv[3], std::ios::binary);
    // The detector reads z alone.
    for (auto& point : *cloud) depth.read(reinterpret_cast<char*>(&point.z), sizeof point.z);
    if (!depth) return 1;

    Detector detector;
    detector.setInputCloud(cloud);
    pcl::PointCloud<pcl::Label> labels;
    std::vector<double> times;
    for (int run = 0; run < 9; ++run) {
        std::vector<pcl::PointIndices> indices;
        labels.clear();
        const auto start = std::chrono::steady_clock::now();
        detector.compute(labels, indices);
        times.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
    }
    std::ofstream mask(argv[4], std::ios::binary);
    for (const auto& label : labels) mask.put((label.label & Detector::EDGELABEL_OCCLUDING) != 0);
    std::sort(times.begin(), times.end());
    std::cout << times[times.size() / 2] << '\n';
}
